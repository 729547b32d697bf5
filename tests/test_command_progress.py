from io import StringIO

from django.core.management.base import OutputWrapper

from dddk_django.management.progress import create_progress_bar


def test_an_error_after_a_progress_bar_is_a_complete_line():
    output = StringIO()
    stderr = OutputWrapper(output)
    with create_progress_bar(stderr, verbosity=1, total=2) as bar:
        bar.update(2)
    stderr.write("CommandError")
    progress, *remainder = output.getvalue().split("\n")
    assert "2/2" in progress
    assert remainder == ["CommandError", ""]
