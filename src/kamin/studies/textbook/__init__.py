"""The figures and numbers of Dayan and Abbott's chapter 9, and of the work around it.

A figure is a function of its axes and parameters, which draws and returns the quantities that it
found. figures.toml has its words, and what those quantities should be.
"""
