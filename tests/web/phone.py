"""Looking and pressing in a browser's tab."""

from playwright.sync_api import expect

# Words and amounts of controls and headings that lie on two lines, and how far the page is wider than the screen.
MISFITS = """() => {
  const found = [], range = new Range();
  const labels = "nav a, button:not(.unseen), .button, .badge, .figure, h1, h2, summary, dt, th";
  for (const element of document.querySelectorAll(labels))
    for (const text of [...element.childNodes].filter(node => node.nodeType === Node.TEXT_NODE))
      for (const word of text.data.matchAll(/[A-Za-z]+|[0-9][0-9,.]*/g)) {
        range.setStart(text, word.index);
        range.setEnd(text, word.index + word[0].length);
        if (range.getClientRects().length > 1) found.push(word[0]);
      }
  const spill = document.documentElement.scrollWidth - innerWidth;
  return spill > 0 ? [...found, spill] : found;
}"""


def look(page, path=None):
    """Opens a page, which must fit the phone, in large text too, and give no command."""
    if path:
        page.goto(path)
    for size in ("200%", ""):
        page.evaluate("size => document.documentElement.style.fontSize = size", size)
        assert page.evaluate(MISFITS) == [], page.url
    assert "`" not in page.locator("main").text_content()


def press(page, label, within="main"):
    with page.expect_navigation():
        page.locator(within).get_by_role("button", name=label, exact=True).first.click()


def says(page, section, text):
    expect(page.locator(section)).to_contain_text(text, use_inner_text=True)


def badge(page):
    return page.locator("h1 + .badge")


def top(page, selector):
    return page.locator(selector).first.bounding_box()["y"]
