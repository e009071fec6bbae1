"""Items and events that other systems produce to Kafka."""
