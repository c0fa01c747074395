"""Letting models make their own responses, on tasks, designs and recorded sessions."""
