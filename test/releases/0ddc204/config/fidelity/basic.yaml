# Any sensor may be ideal.
version: 1
mandatory: [truth, sampling, delivery]
