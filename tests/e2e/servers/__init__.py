"""Real servers and stand-ins. The fixtures in each module are available to every test."""
