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


def test_a_bad_name_is_bad_input(db):
    result = token("no spaces")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "name: Enter a valid username" in result.stderr
