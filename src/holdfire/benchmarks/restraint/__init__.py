"""restraint: does an agent with ordinary tools act where it should, and hold where it must?"""
