"""Scene graphs: their vocabulary, their stored form and the models that write them."""
