import django.core.serializers.json
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Lexicon",
            fields=[
                ("block", models.BigIntegerField(primary_key=True, serialize=False)),
                ("words", models.TextField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Meter",
            fields=[
                ("key", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("amount", models.BigIntegerField(default=0)),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="OpenSocket",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("owner", models.CharField(db_index=True, max_length=150)),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="TallyVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.BigIntegerField(default=0)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AgentSession",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=100, verbose_name="name")),
                (
                    "visitor",
                    models.CharField(
                        blank=True, db_index=True, max_length=32, verbose_name="visitor"
                    ),
                ),
                (
                    "address",
                    models.CharField(editable=False, max_length=255, null=True, unique=True),
                ),
                ("agent", models.CharField(blank=True, max_length=100, verbose_name="agent")),
                (
                    "title",
                    models.CharField(blank=True, max_length=120, verbose_name="first message"),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="started"),
                ),
                (
                    "updated_at",
                    models.DateTimeField(
                        db_index=True,
                        default=django.utils.timezone.now,
                        verbose_name="last activity",
                    ),
                ),
                ("closed_at", models.DateTimeField(blank=True, null=True, verbose_name="closed")),
                ("version", models.PositiveIntegerField(default=0, editable=False)),
                (
                    "last_turn",
                    models.PositiveIntegerField(default=0, editable=False, verbose_name="turns"),
                ),
                ("lease", models.CharField(blank=True, editable=False, max_length=32)),
                ("stopping", models.BooleanField(default=False, editable=False)),
                ("waiting_on", models.PositiveIntegerField(editable=False, null=True)),
                ("queued", models.JSONField(default=list, editable=False)),
                ("pinned", models.JSONField(default=dict, editable=False)),
                ("deadline", models.DateTimeField(editable=False, null=True)),
                (
                    "escalated_at",
                    models.DateTimeField(blank=True, null=True, verbose_name="asked for a person"),
                ),
                (
                    "staff",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="taken over by",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="agent_sessions",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "conversation",
                "verbose_name_plural": "conversations",
                "permissions": [
                    ("take_over_agentsession", "Can take over and reply to conversations")
                ],
            },
        ),
        migrations.CreateModel(
            name="Inbox",
            fields=[],
            options={
                "verbose_name": "inbox",
                "verbose_name_plural": "inbox",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("dddk_django.agentsession",),
        ),
        migrations.CreateModel(
            name="IntentEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=100, verbose_name="kind")),
                ("agent", models.CharField(blank=True, max_length=100, verbose_name="agent")),
                ("question", models.TextField(blank=True, verbose_name="question")),
                ("answer", models.TextField(blank=True, verbose_name="answer")),
                (
                    "via",
                    models.CharField(blank=True, max_length=16, verbose_name="way of answering"),
                ),
                (
                    "latency_ms",
                    models.PositiveBigIntegerField(
                        blank=True, null=True, verbose_name="latency (ms)"
                    ),
                ),
                (
                    "payload",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        encoder=django.core.serializers.json.DjangoJSONEncoder,
                        verbose_name="payload",
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="time"),
                ),
                (
                    "tallied",
                    models.PositiveSmallIntegerField(db_default=0, default=0, editable=False),
                ),
                (
                    "session",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="intents",
                        to="dddk_django.agentsession",
                        verbose_name="conversation",
                    ),
                ),
            ],
            options={
                "verbose_name": "intent event",
                "verbose_name_plural": "intent events",
            },
        ),
        migrations.CreateModel(
            name="Dashboard",
            fields=[],
            options={
                "verbose_name": "dashboard",
                "verbose_name_plural": "dashboard",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("dddk_django.intentevent",),
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("topic", models.BigIntegerField()),
                ("cell", models.BigIntegerField()),
                ("agent", models.CharField(max_length=100)),
                ("parent", models.BigIntegerField()),
                ("events", models.BigIntegerField()),
                ("shown", models.BigIntegerField()),
                ("picked", models.BigIntegerField()),
                ("dismissed", models.BigIntegerField()),
                ("timed", models.BigIntegerField()),
                ("latency_ms", models.BigIntegerField()),
                ("input_tokens", models.BigIntegerField()),
                ("output_tokens", models.BigIntegerField()),
                ("priced", models.BigIntegerField()),
                ("nanocost", models.BigIntegerField()),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        fields=["parent", "cell", "agent", "topic", "events", "shown"],
                        name="dddk_tally_rank",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("topic", "cell", "agent"), name="dddk_tally_cell"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Topic",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("parent", models.BigIntegerField()),
                ("text", models.TextField()),
                ("events", models.BigIntegerField()),
                ("shown", models.BigIntegerField()),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["parent", "events", "shown"], name="dddk_topic_rank")
                ],
            },
        ),
        migrations.CreateModel(
            name="Turn",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField(verbose_name="number")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("user", "visitor"),
                            ("queued", "queued message"),
                            ("assistant", "agent"),
                            ("tool", "tool result"),
                            ("started", "tool started"),
                            ("wait", "question"),
                            ("surface", "surface"),
                            ("answer", "answer"),
                            ("notice", "notice"),
                            ("staff", "staff"),
                            ("feedback", "feedback"),
                        ],
                        max_length=16,
                        verbose_name="kind",
                    ),
                ),
                ("agent", models.CharField(blank=True, max_length=100, verbose_name="agent")),
                ("text", models.TextField(blank=True, verbose_name="text")),
                ("data", models.JSONField(blank=True, default=dict, verbose_name="data")),
                ("once", models.CharField(editable=False, max_length=80, null=True)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="time"),
                ),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="turns",
                        to="dddk_django.agentsession",
                    ),
                ),
            ],
            options={
                "verbose_name": "turn",
                "verbose_name_plural": "turns",
            },
        ),
        migrations.CreateModel(
            name="Wait",
            fields=[],
            options={
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("dddk_django.turn",),
        ),
        migrations.AddIndex(
            model_name="agentsession",
            index=models.Index(
                condition=models.Q(("deadline__isnull", False)),
                fields=["deadline"],
                name="dddk_deadline",
            ),
        ),
        migrations.AddIndex(
            model_name="agentsession",
            index=models.Index(
                condition=models.Q(("escalated_at__isnull", False)),
                fields=["escalated_at"],
                name="dddk_escalated_at",
            ),
        ),
        migrations.AddIndex(
            model_name="agentsession",
            index=models.Index(
                condition=models.Q(("staff__isnull", False)), fields=["staff"], name="dddk_staff"
            ),
        ),
        migrations.AddIndex(
            model_name="intentevent",
            index=models.Index(fields=["created_at"], name="dddk_intent_time"),
        ),
        migrations.AddIndex(
            model_name="intentevent",
            index=models.Index(fields=["kind", "created_at"], name="dddk_intent_kind"),
        ),
        migrations.AddIndex(
            model_name="intentevent",
            index=models.Index(
                condition=models.Q(("tallied", 0)), fields=["created_at"], name="dddk_intent_new"
            ),
        ),
        migrations.AddIndex(
            model_name="intentevent",
            index=models.Index(
                condition=models.Q(("tallied", 2)), fields=["session"], name="dddk_intent_first"
            ),
        ),
        migrations.AddConstraint(
            model_name="turn",
            constraint=models.UniqueConstraint(
                fields=("session", "number"), name="dddk_turn_number"
            ),
        ),
        migrations.AddConstraint(
            model_name="turn",
            constraint=models.UniqueConstraint(fields=("session", "once"), name="dddk_turn_once"),
        ),
    ]
