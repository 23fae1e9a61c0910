"""Which scikit-learn is installed, for the few behaviours that changed between releases."""

import sklearn

SKLEARN_VERSION = tuple(int(part) for part in sklearn.__version__.split(".")[:2])
