"""Events, item properties and the ledger of earlier events for shown-list data."""
