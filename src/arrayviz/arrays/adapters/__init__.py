"""One adapter module for each library, imported when one of its types is first met."""
