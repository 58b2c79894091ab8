"""A cluster and a batch of requests, as users give them and as the methods count them."""
