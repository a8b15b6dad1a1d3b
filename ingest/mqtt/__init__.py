"""A single service's broker: Mosquitto, or any other that speaks MQTT."""
