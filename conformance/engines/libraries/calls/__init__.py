"""The calls into each library.

These modules import their library and nothing of ours. An adapter runs their functions, and a stand-alone script
holds a copy of the same functions, so the two cannot drift apart.
"""
