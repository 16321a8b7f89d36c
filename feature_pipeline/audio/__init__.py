"""From the bytes of one recording to its 48 features. A change to the numbers needs a new version in extractors.py."""
