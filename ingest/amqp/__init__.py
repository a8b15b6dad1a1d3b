"""A cluster's broker: RabbitMQ."""
