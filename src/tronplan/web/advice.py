"""Messages are written for someone with a terminal. These filters make them fit someone who has only the page."""

import re

# A message may quote a stranger, so nothing but these exact words is ever taken out of one.
_REWORDED = {
    "To repeat them, set `again`.": "Approve only if they should be paid again.",
    "To really repeat the steps, set `again`.": "A repeat has to come from whoever made the plan.",
    "To really pay these rows again, set `again`.": "A repeat has to come from whoever made the plan.",
    "; `tronplan prices` and `tronplan doctor` show more.": ". Savings shows the providers' prices.",
    "; `tronplan doctor` checks them.": ".",
    "; `tronplan doctor` checks it.": ", on the server.",
    "; if it lasts, run `tronplan doctor`.": " in a minute.",
    " (`tronplan doctor` prints a starter)": "",
    " (`tronplan wallet show` names it)": "",
    "Start `tronplan worker`.": "Nothing was spent. Try again once a worker that has the key is running.",
    "Only the operator can change the policy, in the configuration.": "The policy is set on the server, not here.",
    "Simulate it again.": "Whoever made it can send it again.",
    "Simulate it again here.": "Whoever made it can send it again.",
    "max_cost_trx of": "cap on fees of",
    "above approval_above,": "above the threshold of",
    "will pass approval_above,": "will pass the threshold of",
    "not in allowed_recipients": "not among the policy's recipients",
    "not in allowed_contracts": "not among the policy's contracts",
    "; max_per_plan is": "; the limit for a plan is",
    "; max_per_day is": "; the limit for a day is",
    "its max_executions_per_day": "its limit",
    "Raise max_cost_trx": "Raise the cap on fees",
    "until you start `tronplan worker` or `tronplan serve`.": "until one is started on the server.",
    "goes on; cancel that plan to stop it too.": "goes on. You can stop it below.",
}
_REWORDED_PATTERNS = {
    r" Ask the operator to run `tronplan approve \w+`, or to approve it on the web page\.": "",
    r", then run `tronplan (orders|monitors) unpause \w+`": ", then resume the rule",
    r" with `tronplan resume \w+`": " on that run's page",
    r'if ([\w. ]+) was meant, write "\1"': r"check that \1 was not meant",
    r"^((?:Step|Row) \d+) \(\w+\):": r"\1:",
    r': before the swap, approve [\w "]+, with "router" as the spender': ", which only the plan's maker can add",
}
_OFF_THE_PAGE = re.compile(
    r"`|simulate again|TRONPLAN_|Resume plan_|^(Add this step|Split the plan|Call deposit|Ask for the status)"
)
_BETWEEN_SENTENCES = re.compile(r"(?<=\.) ")


def reworded(message: str) -> str:
    for words, on_the_page in _REWORDED.items():
        message = message.replace(words, on_the_page)
    for pattern, on_the_page in _REWORDED_PATTERNS.items():
        message = re.sub(pattern, on_the_page, message)
    return message


def advice(remedy: str | None) -> str:
    """Without the sentences that ask for a command or an option. The page has a button or a link in their place."""
    sentences = _BETWEEN_SENTENCES.split(reworded(remedy or ""))
    return " ".join(sentence for sentence in sentences if not _OFF_THE_PAGE.search(sentence))
