# Kills and injected faults.
