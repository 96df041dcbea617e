//! A failing case: its files and its command.
