from click.testing import CliRunner

from arena.accounts.models import ApiToken
from arena.accounts.tokens import user_of_token
from arena.cli import main


def token(*arguments):
    return CliRunner().invoke(main, ["token", *arguments])


def test_it_creates_the_account_and_prints_the_token_alone(db):
    user = user_of_token(token("ann").stdout.strip())
    assert (user.username, user.is_operator, user.has_usable_password()) == ("ann", False, False)


def test_the_token_is_not_stored(db):
    assert token("ann").stdout.strip() not in str(list(ApiToken.objects.values()))


def test_an_operator_is_not_demoted_by_a_later_token(db):
    token("ann", "--admin")
    assert user_of_token(token("ann").stdout.strip()).is_operator


def test_a_strangers_account_is_not_made_an_operator(developer):
    result = token("Developer", "--admin")
    developer.refresh_from_db()
    assert (result.exit_code, result.stdout, developer.is_operator) == (1, "", False)
    assert "--promote" in result.stderr
    assert not ApiToken.objects.exists()


def test_an_account_is_promoted_when_that_is_asked_for(developer):
    assert user_of_token(token("developer", "--admin", "--promote").stdout.strip()).is_operator


def test_an_operator_can_ask_for_another_token(operator):
    assert user_of_token(token("operator", "--admin").stdout.strip()) == operator


def test_a_bad_name_is_bad_input(db):
    result = token("no spaces")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "name: Enter a valid username" in result.stderr
