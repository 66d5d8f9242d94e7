"""The `mission` key: what `bm-sensors test` asks of the software under test."""
