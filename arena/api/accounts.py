from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.accounts.invitations import invite, open_invitations, withdraw_invitation
from arena.accounts.links import site_url
from arena.accounts.models import Invitation, User
from arena.accounts.users import find_account, issue_password_link, update_account
from arena.api.common.access import IsDeveloper, caller
from arena.api.common.parsing import StrictSerializer, validated


class AccountSerializer(StrictSerializer):
    username = serializers.CharField(read_only=True)
    is_operator = serializers.BooleanField(source="is_staff")
    is_active = serializers.BooleanField(help_text="False stops its sign-ins and its tokens.")
    has_password = serializers.BooleanField(source="has_usable_password", read_only=True)
    date_joined = serializers.DateTimeField(read_only=True)
    last_login = serializers.DateTimeField(read_only=True, allow_null=True)


class LinkSerializer(serializers.Serializer):
    url = serializers.CharField(read_only=True, help_text="It works once, and is shown only now.")


class InvitationSerializer(StrictSerializer, serializers.ModelSerializer):
    created_by = serializers.CharField(read_only=True)

    class Meta:
        model = Invitation
        fields = ["id", "note", "created_by", "created_at", "expires_at"]
        read_only_fields = ["created_at", "expires_at"]


class NewInvitationSerializer(InvitationSerializer, LinkSerializer):
    class Meta(InvitationSerializer.Meta):
        fields = [*InvitationSerializer.Meta.fields, "url"]


class OwnAccountView(APIView):
    permission_classes = [IsDeveloper]

    @extend_schema(responses=AccountSerializer)
    def get(self, request: Request) -> Response:
        """The account that this token belongs to."""
        return Response(AccountSerializer(caller(request)).data)


class AccountsView(generics.ListAPIView):
    """Every account, oldest first."""

    queryset = User.objects.order_by("id")
    serializer_class = AccountSerializer


@extend_schema(request=AccountSerializer, responses=AccountSerializer)
class AccountView(APIView):
    def get(self, request: Request, username: str) -> Response:
        """One account."""
        return Response(AccountSerializer(find_account(username)).data)

    def patch(self, request: Request, username: str) -> Response:
        """Promote or demote an account, or switch it off or on. One operator always stays."""
        changes = validated(AccountSerializer, request.data, partial=True)
        user = update_account(
            find_account(username),
            is_operator=changes.get("is_staff"),
            is_active=changes.get("is_active"),
            actor=caller(request),
        )
        return Response(AccountSerializer(user).data)


class PasswordLinkView(APIView):
    @extend_schema(request=None, responses={201: LinkSerializer})
    def post(self, request: Request, username: str) -> Response:
        """A link at which the account's holder sets a password. It lasts a day."""
        link = issue_password_link(find_account(username), actor=caller(request))
        return Response({"url": site_url(request, link)}, status=201)


class InvitationsView(generics.ListAPIView):
    """The invitations that can still be used, newest first."""

    serializer_class = InvitationSerializer

    def get_queryset(self) -> QuerySet[Invitation]:
        return open_invitations()

    @extend_schema(responses={201: NewInvitationSerializer})
    def post(self, request: Request) -> Response:
        """A link at which one person can sign up. It lasts a week."""
        note = validated(InvitationSerializer, request.data).get("note", "")
        invitation, link = invite(note=note, actor=caller(request))
        body = {**InvitationSerializer(invitation).data, "url": site_url(request, link)}
        return Response(body, status=201)


class InvitationView(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, invitation_id: int) -> Response:
        """Withdraw an invitation."""
        withdraw_invitation(invitation_id, actor=caller(request))
        return Response(status=204)


urlpatterns = [
    path("me/", OwnAccountView.as_view(), name="me"),
    path("accounts/", AccountsView.as_view(), name="accounts"),
    path("accounts/<str:username>/", AccountView.as_view(), name="account"),
    path(
        "accounts/<str:username>/password-link/", PasswordLinkView.as_view(), name="password_link"
    ),
    path("invitations/", InvitationsView.as_view(), name="invitations"),
    path("invitations/<int:invitation_id>/", InvitationView.as_view(), name="invitation"),
]
