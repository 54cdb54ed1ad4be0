"""Small described competitions of every task, cut here in pandas as their organisers would."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from stages.intake.sources import take_in

ITEMS, SHELF, DAY, START = 120, 8, 86_400, 1_700_006_400
DAYS, PERIOD = 70, 7
USER_PARTS = {
    "next_item.use.retrievers": ["transitions", "repurchase", "nearest_users", "next_basket", "best_sellers"],
    "next_item.candidates.propose": {"transitions": 30, "repurchase": 30, "nearest_users": 30, "best_sellers": 30},
    "next_item.candidates.keep": 20,
    "next_item.use.trees": ["one"],
    "next_item.prepare.tick_days": "auto",
}


@dataclass(frozen=True)
class Case:
    """Without `test_events`, the test queries' history stays in the training log."""

    task: dict
    events: dict
    test_events: bool = True

    @property
    def key(self):
        return "visit" if self.task["query"] == "session" else "shopper"


EVERYTHING = {"session": "visit", "user": "shopper", "time": "at", "event": "kind", "keep": ["price", "channel"]}
CASES = {
    "last": Case({"query": "session", "answer": "last"}, EVERYTHING),
    "next": Case({"query": "session", "answer": "next"}, {"session": "visit", "order": "rows"}),
    "target": Case({"query": "session", "answer": "target", "event": "buy"}, EVERYTHING),
    "basket": Case({"query": "user", "answer": "basket"}, {"user": "shopper", "order": "trip"}),
    "period": Case({"query": "user", "answer": "period", "days": PERIOD}, EVERYTHING, test_events=False),
    "later basket": Case({"query": "user", "answer": "basket"}, EVERYTHING, test_events=False),
    "user's next": Case({"query": "user", "answer": "next"}, {"user": "shopper", "order": "rows"}, test_events=False),
}


def shop_events(users=500, signal=True):
    """Shoppers make 3 to 6 trips of 4 to 6 events, of which the last two are bought at once.

    With `signal`, four items in five come from the shopper's own shelf; without, all are drawn evenly.
    """
    random = np.random.default_rng(0)
    shoppers = np.repeat(np.arange(users), random.integers(3, 7, users))
    opened = START + random.integers(DAYS * DAY - 1000, size=len(shoppers))
    trips = pd.DataFrame({"shopper": shoppers, "opened": opened}).sort_values("opened", ignore_index=True)
    trips = trips.assign(
        visit=trips.index, trip=trips.groupby("shopper").cumcount(), size=random.integers(4, 7, len(trips))
    )
    rows = trips.loc[trips.index.repeat(trips["size"])].reset_index(drop=True)
    place, count = rows.groupby("visit").cumcount(), len(rows)
    own = rows.shopper % (ITEMS // SHELF) * SHELF + random.integers(SHELF, size=count)
    items = np.where(random.random(count) < 0.8 * signal, own, random.integers(ITEMS, size=count))
    return pd.DataFrame(
        {
            "shopper": "u" + rows.shopper.astype(str),
            "visit": rows.visit + 1000,
            "trip": rows.trip,
            "sku": [f"{item:04}" for item in items],
            "at": rows.opened + 11 * np.minimum(place, rows["size"] - 2),
            "kind": np.where(place >= rows["size"] - 2, "buy", np.where(place == 1, "cart", "view")),
            "price": (5 + items + random.random(count)).round(2),
            "channel": np.where(rows.visit % 3, "web", "app"),
        }
    )


def hidden(case, events):
    """Which events are the answers of their sequence's last query."""
    by = events.groupby(case.key)
    if case.task["answer"] == "period":
        return events["at"] >= START + (events["at"].max() - START) // DAY * DAY - (PERIOD - 1) * DAY
    if case.task["answer"] == "next":
        return by.cumcount(ascending=False) == 0
    column = "trip" if case.task["answer"] == "basket" else "at"
    return events[column] == by[column].transform("max")


def write_shop(folder, case, events=None, **more):
    """Returns the folder, which holds `competition.yaml`."""
    (folder := Path(folder)).mkdir(parents=True)
    events = shop_events() if events is None else events
    events = events if "time" in case.events else events.sort_values(case.key, kind="stable")
    last = events.groupby(case.key)["at"].transform("max") if "time" in case.events else events[case.key].rank()
    tested = (last > last.quantile(0.7)) | (case.task["answer"] == "period")
    answers = events[tested & hidden(case, events)]
    visible = events.drop(answers.index)
    description = {"title": "Shop", "events": {"file": "train.csv", "item": "sku"} | case.events, "task": case.task}
    if case.test_events:
        visible[tested[visible.index]].to_csv(folder / "test.csv", index=False)
        visible, description["test_events"] = visible[~tested[visible.index]], {"file": "test.csv"}
    visible.to_csv(folder / "train.csv", index=False)
    labels = answers.groupby(case.key).sku.agg(lambda own: " ".join(set(own))).sample(frac=1, random_state=0)
    labels = labels.rename("prediction").reset_index()
    labels.assign(Usage=np.where(labels.index % 2, "Public", "Private")).to_csv(folder / "solution.csv", index=False)
    sample = pd.concat([labels, pd.DataFrame({case.key: ["newcomer"]})]).assign(prediction="1 2 3")
    sample.to_csv(folder / "sample_submission.csv", index=False)
    items = pd.DataFrame({"sku": [f"{item:04}" for item in range(ITEMS)], "weight": np.arange(ITEMS) % 37 + 0.5})
    items.assign(colour_code=items.index % 7).to_csv(folder / "items.csv", index=False)
    users = pd.DataFrame({"shopper": events.shopper.unique()})
    users.assign(age=20 + users.index % 50, town=np.where(users.index % 4, "north", "south")).to_csv(
        folder / "users.csv", index=False
    )
    if case.events == EVERYTHING:
        description |= {"items": {"file": "items.csv"}, "users": {"file": "users.csv"}}
    description |= {"metrics": ["recall@10", "map@5"], "sample": "sample_submission.csv", "labels": "solution.csv"}
    describe(folder, description | more)
    return folder


def describe(folder, values):
    """Change keys of a description; None removes one."""
    path = Path(folder, "competition.yaml")
    values = (json.loads(path.read_text()) if path.exists() else {}) | values
    path.write_text(json.dumps({key: value for key, value in values.items() if value is not None}))


def taken_in(source, name, encoding=None):
    (folder := Path("data", name)).mkdir(parents=True)
    take_in(Path(source).absolute(), folder, encoding)
    return folder
