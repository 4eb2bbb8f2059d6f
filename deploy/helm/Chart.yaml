apiVersion: v2
name: w2v-stream
description: The learner and the API of a streaming item2vec recommender, for a Kafka and a Redis of your own
version: 0.1.0
appVersion: 0.1.0
