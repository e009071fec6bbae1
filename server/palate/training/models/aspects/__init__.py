"""The features that reviews talk about, and DEAML over them."""
