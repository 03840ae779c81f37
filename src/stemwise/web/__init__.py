"""The local page. Each tab is a Shiny module that calls the workflow of its command."""
