"""A model that is called over HTTP. Messages here follow the words "The model X could not predict"."""
