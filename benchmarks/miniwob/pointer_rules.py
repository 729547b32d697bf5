"""Rules for the tasks that are solved by clicking, hovering and dragging."""

import re
from functools import cache

from benchmarks.miniwob.solver import Element, Page, Steps, build_action, register_rule

NUMBER_PATTERN = r"-?\d+"
BOARD_LINES = ("012", "345", "678", "036", "147", "258", "048", "246")


def get_number(element: Element) -> int:
    return int(element.name)


@register_rule(r'Click on the "(.*)" button\.')
def click_button(page: Page, name: str) -> Steps:
    yield page.click_text(name, "button")


@register_rule(r'Click on the link "(.*)"\.')
@register_rule(r"Click on (Tab #\d)\.")
def click_link(page: Page, name: str) -> Steps:
    yield page.click_text(name)


@register_rule(r"Click the (cancel )?button\.")
def click_only_button(page: Page, name: str | None) -> Steps:
    yield build_action("click", page.find_first("button", "Cancel" if name else ".*"))


@register_rule(r"Close the dialog box.*")
def close_dialog(page: Page) -> Steps:
    yield page.click_text("Close", "button")


@register_rule(r"Focus into the (text)box\.")
@register_rule(r'Click on a "(\w+)" widget\.')
def click_widget(page: Page, kind: str) -> Steps:
    elements = page.find_all("textbox" if kind.startswith("text") else kind)
    matches = [
        item for item in elements if ("multiline" in item.properties) == (kind == "textarea")
    ]
    yield build_action("click", matches[0])


@register_rule(r"Select (\w+(?:, \w+)*) and click Submit\.")
def check_boxes(page: Page, names: str) -> Steps:
    clicks = [page.click_text(name) for name in names.split(", ") if name != "nothing"]
    yield [*clicks, page.click_submit()]


@register_rule(r"Expand the section below and click submit\.")
def expand_section(page: Page) -> Steps:
    yield build_action("click", page.find_first("tab"))
    yield page.click_submit()


@register_rule(r"Select ([\w-]+(?:>[\w-]+)*)")
def select_menu_item(page: Page, path: str) -> Steps:
    *parent_names, name = path.split(">")
    for parent_name in parent_names:
        yield build_action("hover", page.find_first("menuitem", parent_name))
    yield page.click_text(name, "menuitem")


@register_rule(r'Expand the pie menu below and click on the item labeled "(.*)"\.')
def use_pie_menu(page: Page, name: str) -> Steps:
    yield page.click_text("+")
    yield build_action("click", text=name)


@register_rule(r"Click on the numbers in ascending order\.")
def click_in_order(page: Page) -> Steps:
    # After the first click, squares replace the remaining numbers.
    numbers = [get_number(element) for element in page.find_all(name=NUMBER_PATTERN)]
    for number in sorted(numbers):
        yield build_action("click", page.find_all("clickable")[numbers.index(number)])
        numbers.remove(number)


@register_rule(r"Drag (\S+) (.*)\.")
def drag_item(page: Page, name: str, goal: str) -> Steps:
    items = page.find_all()
    index = [item.name for item in items].index(name)
    indexes = {"up": index - 1, "down": index + 1, "top": 0, "bottom": -1}
    keyword = re.findall(r"\b(up|down|top|bottom|\d)", goal)[0]
    target = items[int(keyword) - 1 if keyword.isdigit() else indexes[keyword]]
    yield build_action("drag", items[index], to=target.number)


@register_rule(r"Sort the numbers in increasing order.*")
def sort_numbers(page: Page) -> Steps:
    for index in range(len(page.find_all(name=NUMBER_PATTERN))):
        items = page.find_all(name=NUMBER_PATTERN)[index:]
        if (smallest := min(items, key=get_number)) != items[0]:
            yield build_action("drag", smallest, to=items[0].number)
    yield page.click_submit()


@register_rule(r"Find the email by (\S+) and (.*)\.")
def handle_email(page: Page, sender: str, goal: str) -> Steps:
    email = page.find_first("clickable", f"{sender} .*")
    if "icon" in goal:
        icon_name = "delete icon" if "trash" in goal else "star icon"
        yield build_action("click", page.find_first(name=icon_name, after=email.offset))
        return
    yield build_action("click", email)
    is_reply = goal.startswith("reply")
    yield page.click_text("Reply" if is_reply else "Forward")
    value = goal.split('"')[1] if is_reply else goal.split()[-1]
    yield build_action("fill_input", page.find_first("textbox"), value=value)
    yield build_action("click", page.find_first(name="send.*"))


@register_rule(r"Find and pick the card with the greatest number.*")
def find_greatest_card(page: Page) -> Steps:
    values = {}
    for card in page.find_all("clickable"):
        yield build_action("click", card)
        values[card] = get_number(page.find_first(name=NUMBER_PATTERN))
    yield [build_action("click", max(values, key=values.__getitem__)), page.click_submit()]


@register_rule(r"Generate an? (odd|even)? ?number(?: (greater|less) than (\d+))?, then.*")
def generate_number(page: Page, parity: str | None, comparison: str | None, limit: str) -> Steps:
    def is_accepted(number: int) -> bool:
        if parity:
            return number % 2 == (parity == "odd")
        return number > int(limit) if comparison == "greater" else number < int(limit)

    yield page.click_text("Generate")
    while not is_accepted(get_number(page.find_first(name=NUMBER_PATTERN))):
        yield page.click_text("Generate")
    yield page.click_submit()


@register_rule(r"Keep the mouse hovered over the colored square\.")
def follow_square(page: Page) -> Steps:
    # This task's page never ends an episode or gives a reward, so it always counts as unsolved.
    yield build_action("hover", page.find_first(name="highlight.*"))


@register_rule(r'Navigate through the file tree.* named "(.*)"\.')
def navigate_tree(page: Page, name: str) -> Steps:
    clicked_names = set()
    while not page.find_all(name=name):
        entries = page.find_all(name=r"[A-Z]\w+")
        folder_name = min({entry.name for entry in entries} - clicked_names)
        clicked_names.add(folder_name)
        # Only a folder has an icon, which precedes its name.
        elements = page.find_all()
        index = [element.name for element in elements].index(folder_name)
        if index and elements[index - 1].name.endswith("icon"):
            yield build_action("click", elements[index - 1])
    yield page.click_text(name)


@register_rule(r"Mark the numbers below as odd or even.*")
def mark_parity(page: Page) -> Steps:
    rows = re.finditer(rf'(?m)^.*"Odd"\n(?:.* ")?({NUMBER_PATTERN})', page.text)
    buttons = [
        page.find_first(name=["Even", "Odd"][int(row[1]) % 2], after=row.start()) for row in rows
    ]
    yield [*(build_action("click", button) for button in buttons), page.click_submit()]


@register_rule(r"Order (?:one of each item: (.*)|(\d+) items that are (.*))")
def order_food(page: Page, names: str | None, count: str, kind: str) -> Steps:
    keywords = names.split(", ") if names else [kind] * int(count)
    for keyword in keywords:
        offset = re.search(rf'(?m)(^|"|image: ){re.escape(keyword)}("|\)|$)', page.text).start()
        yield build_action("click", page.find_first(name=r"\+", after=offset))
    yield build_action("click", page.find_first("button", "Order.*"))


@register_rule(r"Find (\S+) in the contact book and click on their (phone|email|address).*")
def find_contact(page: Page, name: str, kind: str) -> Steps:
    while f"# {name}\n" not in page.text:
        yield page.click_text(">")
    offset = page.text.index(f"{kind.title()}:")
    yield build_action("click", page.find_first("clickable", after=offset))


@register_rule(r'Use the textbox to enter "(.*)" and press "Search", then .* the (\d+).*')
def click_search_result(page: Page, query: str, position: str) -> Steps:
    yield build_action("fill_input", page.find_first("textbox"), value=query)
    yield page.click_text("Search")
    index = int(position) - 1
    while index >= len(results := page.find_all("link", r"[^\d<>]+")):
        index -= len(results)
        yield page.click_text(">")
    yield build_action("click", results[index])


@register_rule(r'For the user (@\w+), click on the "(.*)" button\.')
def use_social_media(page: Page, user: str, name: str) -> Steps:
    offset = page.text.index(f"{user} ")
    if not page.find_all(name=f"{name.lower()} icon"):
        yield build_action("click", page.find_first(name="more icon", after=offset))
    yield build_action("click", page.find_first(name=f"(?i){name}.*", after=offset))


def place_mark(board: str, index: int, player: str) -> str:
    """`board` has "x", "o" or " " for each cell."""
    return f"{board[:index]}{player}{board[index + 1 :]}"


def has_won(board: str, player: str) -> bool:
    return any(all(board[int(cell)] == player for cell in line) for line in BOARD_LINES)


@cache
def get_win_probability(board: str, player: str) -> float:
    """`player` moves next. The opponent, "o", wins or blocks on half of its moves."""
    indexes = [index for index, mark in enumerate(board) if mark == " "]
    if has_won(board, "x") or has_won(board, "o") or not indexes:
        return has_won(board, "x")
    next_player = "o" if player == "x" else "x"
    outcomes = {
        index: get_win_probability(place_mark(board, index, player), next_player)
        for index in indexes
    }
    if player == "x":
        return max(outcomes.values())
    mean = sum(outcomes.values()) / len(outcomes)
    forced_outcomes = (
        outcomes[index]
        for mark in "ox"
        for index in indexes
        if has_won(place_mark(board, index, mark), mark)
    )
    return (mean + next(forced_outcomes, mean)) / 2


@register_rule(r"Playing as 'X', win a game of tic-tac-toe\.")
def play_tic_tac_toe(page: Page) -> Steps:
    while True:
        cells = page.find_all("clickable", ".* icon")
        board = "".join(cell.name[0] if cell.name[1] == " " else " " for cell in cells)
        moves = {
            cell: get_win_probability(place_mark(board, index, "x"), "o")
            for index, cell in enumerate(cells)
            if board[index] == " "
        }
        yield build_action("click", max(moves, key=moves.__getitem__))
