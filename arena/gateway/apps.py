from django.apps import AppConfig


class GatewayConfig(AppConfig):
    name = "arena.gateway"

    def ready(self) -> None:
        from arena.battles.privacy.erasure import erase_with_voter
        from arena.gateway.champions import champion_ids
        from arena.gateway.keys import may_serve_products
        from arena.gateway.privacy import erase_single_replies, trainable_votes
        from arena.gateway.succession import decide_champions
        from arena.leaderboard.exports.preferences import admit_product_votes
        from arena.leaderboard.retirement.review import decide_in_reviews
        from arena.submissions.intake.editing import lock_price_while
        from arena.submissions.lifecycle.roster import spare_from_retirement

        spare_from_retirement(champion_ids)
        lock_price_while(may_serve_products)
        decide_in_reviews(decide_champions)
        erase_with_voter(erase_single_replies)
        admit_product_votes(trainable_votes)
