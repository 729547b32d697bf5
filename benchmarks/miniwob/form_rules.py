"""Rules for the tasks with fields, pickers, sliders and editors."""

import math
import re
from datetime import date, time

from PIL import ImageColor

from benchmarks.miniwob.solver import Page, Steps, build_action, register_rule

DATE_PATTERN = r"(\d\d/\d\d/\d{4})"


def format_color(name: str) -> str:
    return "".join(f"{channel:02x}" for channel in ImageColor.getrgb(name))


def pick_date(page: Page, text: str) -> Steps:
    day = date.strptime(text, "%m/%d/%Y")
    yield build_action("click", page.find_first("textbox", "datepicker"))
    while True:
        month, year = re.findall(r"([A-Z][a-z]+)\s(\d{4})", page.text)[0]
        shown_month = date.strptime(f"{month} {year}", "%B %Y")
        if shown_month == day.replace(day=1):
            break
        yield build_action("click", page.find_first(name="Prev" if day < shown_month else "Next"))
    yield page.click_text(str(day.day), "link")


def pick_suggestion(page: Page, field_name: str, text: str, pattern: str) -> Steps:
    yield build_action("fill_input", page.find_first("textbox", field_name), value=text)
    yield build_action("click", page.find_first("clickable", pattern))


@register_rule(rf"Select {DATE_PATTERN} as the date and hit submit\.")
def choose_date(page: Page, text: str) -> Steps:
    yield from pick_date(page, text)
    yield page.click_submit()


def click_best_offer(page: Page, criterion: str) -> Steps:
    buttons = page.find_all("button", r"Book.*\$\d+")
    costs = [int(button.name.split("$")[1]) for button in buttons]
    if re.search("shortest|longest", criterion):
        durations = re.findall(r"(\d+)h (\d+)m", page.text)
        costs = [int(hours) * 60 + int(minutes) for hours, minutes in durations]
    select_cost = min if re.search("shortest|cheapest", criterion) else max
    yield build_action("click", buttons[costs.index(select_cost(costs))])


register_rule(r"Buy the ticket with the (.*)\.")(click_best_offer)


@register_rule(rf"Book the (\w+) one-way flight from: (.*) to: (.*) on {DATE_PATTERN}\.")
def book_flight(page: Page, criterion: str, origin: str, destination: str, text: str) -> Steps:
    for field_name, airport in (("From:", origin), ("To:", destination)):
        yield from pick_suggestion(page, field_name, airport, f".*{re.escape(airport)}.*")
    yield from pick_date(page, text)
    yield page.click_text("Search")
    yield from click_best_offer(page, criterion)


@register_rule(r'Enter an item that starts with "(.*?)"(?: and ends with "(.*)")?\.')
def use_autocomplete(page: Page, prefix: str, suffix: str | None) -> Steps:
    pattern = f"(?={re.escape(prefix)}).*{re.escape(suffix or '')}"
    yield from pick_suggestion(page, "Tags:", prefix, pattern)
    yield page.click_submit()


@register_rule(r"Select (.*) from the (scroll )?list and click Submit\.")
def choose_from_list(page: Page, names: str, is_multiple: str | None) -> Steps:
    select = page.find_first("select|multiselect")
    value = names.split(", ") if is_multiple else names
    yield [build_action("select_option", select, value=value), page.click_submit()]


@register_rule(r"Select (-?\d+) with the s\w+(?:, click the (\d).*| and) hit Submit\.")
def set_number(page: Page, value: str, position: str | None) -> Steps:
    yield build_action("set_slider", page.find_first("slider|spinbutton"), value=int(value))
    if position:
        yield build_action("click", page.find_all("checkbox")[int(position) - 1])
    yield page.click_submit()


@register_rule(r"Select (\w+) with the color picker and hit Submit\.")
def use_color_wheel(page: Page, name: str) -> Steps:
    yield page.fill_and_submit(format_color(name))


@register_rule(r'Enter "(.*)" into the text field and press Submit\.')
def enter_text(page: Page, text: str) -> Steps:
    yield page.fill_and_submit(text)


@register_rule(rf"Enter {DATE_PATTERN} as the date and hit submit\.")
def enter_date(page: Page, text: str) -> Steps:
    yield page.fill_and_submit(date.strptime(text, "%m/%d/%Y"))


@register_rule(r"Enter (.*) as the time and press submit\.")
def enter_time(page: Page, text: str) -> Steps:
    yield page.fill_and_submit(f"{time.strptime(text, '%I:%M %p'):%H:%M}")


@register_rule(r"(Copy the text|Find the last word) in the text ?area.*")
def copy_text(page: Page, goal: str) -> Steps:
    def find_source():
        return next(field for field in page.find_all("textbox") if "multiline" in field.properties)

    yield build_action("read_text", find_source())
    text = find_source().value
    text = text if goal.startswith("Copy") else text.split()[-1]
    answer_field = page.find_first("textbox", "answer input")
    yield [build_action("fill_input", answer_field, value=text), page.click_submit()]


@register_rule(r"Find the (\d+|last)\w* word in the paragraph.*")
def find_word(page: Page, position: str) -> Steps:
    words = re.findall(r"\w+", re.sub(r"^\[\d+\] item", "", page.text.splitlines()[0]))
    yield page.fill_and_submit(words[-1 if position == "last" else int(position) - 1])


@register_rule(r"Type the text below into the text field and press Submit\.")
def transcribe_text(page: Page) -> Steps:
    yield page.fill_and_submit(re.findall(r'(\w+)"?$', page.text.splitlines()[0])[0])


@register_rule(r"Enter the value of (.*) into the text field and press Submit\.")
def read_table(page: Page, key: str) -> Steps:
    yield page.fill_and_submit(re.findall(rf"(?m)^{key} \| (.*) \|", page.text)[0])


@register_rule(r"Solve the math problem.*")
def solve_arithmetic(page: Page) -> Steps:
    left, operator, right = re.findall(r"(\d+) ([-+x]) (\d+) =", page.text)[0]
    left, right = int(left), int(right)
    yield page.fill_and_submit({"+": left + right, "-": left - right, "x": left * right}[operator])


@register_rule(r"Solve for x.*")
def solve_equation(page: Page) -> Steps:
    left, operator, right, total = re.findall(r"(\w+) ([-+]) (\w+) = (-?\d+)", page.text)[0]
    sign = 1 if operator == "+" else -1
    solution = int(total) - sign * int(right) if left == "x" else sign * (int(total) - int(left))
    yield page.fill_and_submit(solution)


@register_rule(r"Guess the number between 0-9.*")
def guess_number(page: Page) -> Steps:
    low, high = 0, 9
    while low <= high:
        guess = (low + high) // 2
        yield page.fill_and_submit(guess)
        low, high = (guess + 1, high) if "higher" in page.text else (low, guess - 1)


@register_rule(r"Search for (.*) movies directed by (.*) from year (\d+)\.")
def search_movies(page: Page, genre: str, director: str, year: str) -> Steps:
    values = {"genre": genre, "director": director, "year": year, "date": year}
    labels = re.findall("genre|director|year|date", page.text.lower())
    # A label precedes or follows its field, and may be repeated as the field's name.
    fields = zip(page.find_all("textbox"), dict.fromkeys(labels), strict=True)
    actions = [build_action("fill_input", field, value=values[label]) for field, label in fields]
    yield [*actions, build_action("click", page.find_all(name="Submit|Search|Go!")[-1])]


@register_rule(r'Scroll to the bottom of the textarea, enter the name "(.*)" then press "(.*)"')
def sign_agreement(page: Page, name: str, button_name: str) -> Steps:
    yield build_action("scroll", page.find_first("textbox"), direction="bottom")
    yield build_action("fill_input", page.find_first("textbox", "Name"), value=name)
    yield page.click_text(button_name)


@register_rule(r"Highlight the text in the paragraph below and click submit\.")
def highlight_text(page: Page) -> Steps:
    lines = [line for line in page.text.splitlines() if "Submit" not in line]
    text = re.sub(r'^\[\d+\] item "|"$', "", lines[0])
    yield [build_action("select_text", text=text), page.click_submit()]


@register_rule(r"Using the text editor, \w+ (?:everything|the text (.*)) the (\w+) (\w+).*")
def format_text(page: Page, text: str | None, kind: str, value: str) -> Steps:
    yield build_action("select_text", page.find_first("textbox"), text=text or "")
    if kind == "color":
        yield build_action("click", page.find_first(name=".*picker.*"))
        distances = {
            swatch: math.dist(ImageColor.getrgb(swatch.name), ImageColor.getrgb(value))
            for swatch in page.find_all(name=r"#\w{6}")
        }
        yield build_action("click", min(distances, key=distances.__getitem__))
    else:
        yield build_action("click", page.find_first("button", f"{value[:4]}.*"))
    yield page.click_submit()


@register_rule(r"Use the terminal below to delete a file .*?(\.\w+|\.)")
def use_terminal(page: Page, extension: str) -> Steps:
    def run_command(command: str) -> Steps:
        field = page.find_first("textbox")
        yield [
            build_action("fill_input", field, value=command),
            build_action("press_key", field, key="Enter"),
        ]

    yield from run_command("ls")
    names = re.findall(r"(?m)^user\$ ls\n(.*)", page.text)[0].split()
    names_by_extension = {name.partition(".")[2]: name for name in names}
    yield from run_command(f"rm {names_by_extension[extension.lstrip('.')]}")
