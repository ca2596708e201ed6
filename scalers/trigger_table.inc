// Every trigger, as the function in weir::scalers that returns its TriggerType.

// Brokers and databases

// Clouds

// Web services

// Others
