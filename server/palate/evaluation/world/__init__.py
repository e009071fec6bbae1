"""Generated catalogues, users and events, with the truth behind them."""
