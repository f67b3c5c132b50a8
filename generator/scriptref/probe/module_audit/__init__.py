"""The search for ways of building and calling a module that fail, differ, or need other operators."""
