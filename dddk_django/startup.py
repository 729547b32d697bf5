"""Registers the package's checks, wait types and signal receivers once the models are loaded."""

from django.contrib.auth.signals import user_logged_in, user_logged_out
from django.db import connections
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate

from dddk_django.checks import register_checks
from dddk_django.connections.cookie_delivery import discard_cookies
from dddk_django.connections.identity import on_user_logged_in, on_user_logged_out
from dddk_django.conversations.deletion import connect_deletion_receivers
from dddk_django.conversations.outbox import email_queued
from dddk_django.db.sqlite_backoff import install_write_backoff
from dddk_django.db.sqlite_transactions import install_transaction_tracker
from dddk_django.db.testcase_detection import install_savepoint_observer
from dddk_django.knowledge.setup import install_knowledge
from dddk_django.palette.results import finalize_command
from dddk_django.pubsub.relay import install_relay
from dddk_django.runs.interfaces import step_finalizers
from dddk_django.runs.tenant_domains import connect_domain_receivers
from dddk_django.runs.waits import register_wait_type
from dddk_django.runs.waits.approval import ApprovalWait
from dddk_django.runs.waits.form import FormWait
from dddk_django.runs.waits.surface import ReplyWait, SurfaceWait
from dddk_django.support.mail.scheduler import on_email_queued, on_post_migrate
from dddk_django.web_agent.page_wait import PageWait


def register_components() -> None:
    register_checks()
    register_wait_type("surface", SurfaceWait)
    register_wait_type("choice", SurfaceWait)
    register_wait_type("approval", ApprovalWait)
    register_wait_type("form", FormWait)
    register_wait_type("reply", ReplyWait)
    register_wait_type("page", PageWait)
    step_finalizers["command"] = finalize_command
    user_logged_in.connect(on_user_logged_in)
    user_logged_out.connect(on_user_logged_out)
    user_logged_out.connect(discard_cookies)
    connection_created.connect(install_write_backoff)
    for install_wrapper in (install_transaction_tracker, install_savepoint_observer):
        connection_created.connect(install_wrapper)
        for connection in connections.all(initialized_only=True):  # Opened by an earlier app.
            install_wrapper(connection)
    email_queued.connect(on_email_queued)
    post_migrate.connect(on_post_migrate)
    connect_deletion_receivers()
    connect_domain_receivers()
    install_relay()
    install_knowledge()
