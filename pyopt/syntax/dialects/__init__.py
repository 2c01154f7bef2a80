"""The custom syntax of each dialect: builders for its grammar rules, and printers."""
