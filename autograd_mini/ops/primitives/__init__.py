"""The few ops with derivative rules of their own. All else is composed from them."""
