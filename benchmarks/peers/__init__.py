"""Other methods, run beside partwise. Their modules run in environments that have no partwise."""
