"""Predictors, the options that change their answers, and the targets that each can learn."""

import numpy as np
from sklearn import (
    calibration,
    cluster,
    compose,
    covariance,
    discriminant_analysis,
    dummy,
    ensemble,
    gaussian_process,
    kernel_ridge,
    linear_model,
    mixture,
    model_selection,
    multiclass,
    multioutput,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    semi_supervised,
    svm,
)
from sklearn.gaussian_process import kernels
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

# Each setting draws one type of label from a tuple.
BINARY = [("bool", "two words", "two numbers")]
MULTICLASS = [("four words", "three numbers")]
CLASSES = [*BINARY, *MULTICLASS]
AMOUNTS = ["amount", "amounts"]
AMOUNT, NOTHING, FLAGS = ["amount"], ["nothing"], ["flags"]


def table(rows, seed):
    """Four positive measurements, and each kind of target."""
    rng = np.random.default_rng(seed)
    X = rng.gamma(4, 0.25, (rows, 4))
    amount = 5 + X @ [1.0, -0.7, 0.4, 0.0] + np.sin(2 * X[:, 3]) + rng.normal(0, 0.2, rows)
    rank = (np.argsort(np.argsort(amount)) / rows) ** 1.3  # classes of unequal size

    def labelled(*labels):
        return np.array(labels)[(rank * len(labels)).astype(int)]

    return X, {
        "nothing": None,
        "amount": amount,
        "amounts": np.column_stack([amount, 1 + X[:, 0] * X[:, 1]]),
        "bool": labelled(True, False),
        "two words": labelled("yes", "no"),
        "two numbers": labelled(7, -3),
        "four words": labelled("low", "fair", "élevé", "top").astype(object),
        "three numbers": labelled(30, -2, 5),
        "flags": 1 * np.column_stack([rank > 0.5, X[:, 0] > 1, X[:, 3] > 0.8]),
        "gradings": np.column_stack([labelled(3, 1, 2), labelled(0, 5)]),
    }


LOGISTIC, RIDGE = linear_model.LogisticRegression(), linear_model.Ridge()
BAYES, MARGIN = naive_bayes.GaussianNB(), linear_model.RidgeClassifier()
TREE, REGRESSION_TREE = DecisionTreeClassifier(max_depth=3), DecisionTreeRegressor(max_depth=3)
SCALED = make_pipeline(preprocessing.StandardScaler(), LOGISTIC)
CLASSIFIERS = [("linear", SCALED), ("gone", "drop"), ("tree", TREE), ("bayes", BAYES)]
REGRESSORS = [("linear", RIDGE), ("gone", "drop"), ("tree", REGRESSION_TREE)]

SVM = {"kernel": ["rbf", "linear", "poly", "sigmoid"], "gamma": ["scale", 0.2], "coef0": [0, 0.5]}
SVC = {**SVM, "probability": [True], "decision_function_shape": ["ovr", "ovo"], "degree": [3, 2]}
SEARCH = {"algorithm": ["auto", "brute", "ball_tree"], "leaf_size": [30, 3]}
METRICS = {"metric": ["minkowski", "manhattan", "chebyshev", "canberra"], "p": [2, 3]}
NEAR = {**SEARCH, **METRICS, "weights": ["uniform", "distance"]}
MLP = {
    "activation": ["relu", "tanh", "logistic", "identity"],
    "hidden_layer_sizes": [(5,), (4, 3), ()],
    "max_iter": [15],
    "learning_rate_init": [0.05],
}
PROCESS = {
    "optimizer": [None],
    "kernel": [
        None,
        2.0 * kernels.RBF([1.0, 2.0, 0.5, 1.0]) + kernels.WhiteKernel(0.1),
        kernels.Matern(nu=0.5) * kernels.Matern(2.0, nu=1.5),
        kernels.Matern(nu=2.5) + kernels.Matern(nu=3.5) + kernels.Matern(nu=np.inf),
        kernels.RationalQuadratic(alpha=0.7) + kernels.ExpSineSquared(5.0, 60.0),
        0.1 * kernels.DotProduct() ** 2,
        kernels.PairwiseKernel(0.1, metric="poly") + kernels.PairwiseKernel(metric="laplacian"),
    ],
}
MIXTURE = {"covariance_type": ["full", "tied", "diag", "spherical"], "n_components": [3, 1]}
BAGGING = {"n_estimators": [4], "max_features": [1.0, 3], "bootstrap_features": [False, True]}
TEMPERATURE = {"method": ["temperature"], "cv": [2]}
CHAIN = {"order": [None, "random"]}
TARGET_TRANSFORMERS = [
    None,
    preprocessing.StandardScaler(),
    preprocessing.PowerTransformer(),
    preprocessing.PowerTransformer("box-cox", standardize=False),
    preprocessing.QuantileTransformer(n_quantiles=20),
    preprocessing.QuantileTransformer(n_quantiles=20, output_distribution="normal"),
    preprocessing.FunctionTransformer(np.log1p, np.expm1),
    make_pipeline(
        preprocessing.RobustScaler(), preprocessing.MinMaxScaler(), preprocessing.MaxAbsScaler()
    ),
]

# Each entry: the class, its targets, and the values of each option.
CASES = [
    (svm.SVC, CLASSES, SVC),
    (svm.SVC, MULTICLASS, {"break_ties": [True]}),
    (svm.NuSVC, CLASSES, SVC),
    (svm.SVR, AMOUNT, {**SVM, "epsilon": [0.1, 50.0]}),
    (svm.NuSVR, AMOUNT, SVM),
    (svm.OneClassSVM, NOTHING, SVM),
    (linear_model.SGDOneClassSVM, NOTHING, {"average": [False, True]}),
    (
        kernel_ridge.KernelRidge,
        AMOUNTS,
        {"kernel": ["linear", "rbf", "poly", "laplacian", "cosine", kernels.Matern()]},
    ),
    (kernel_ridge.KernelRidge, AMOUNT, {"kernel": ["chi2", "sigmoid"], "gamma": [0.1]}),
    (neighbors.KNeighborsClassifier, [*CLASSES, "gradings"], {**NEAR, "n_neighbors": [5, 1, 4]}),
    (neighbors.KNeighborsRegressor, AMOUNTS, NEAR),
    (
        neighbors.KNeighborsRegressor,
        AMOUNT,
        {
            "metric": ["cosine", "correlation", "nan_euclidean", "sqeuclidean", "braycurtis"],
            "algorithm": ["brute"],
        },
    ),
    (
        neighbors.RadiusNeighborsClassifier,
        [*CLASSES, "gradings"],
        {"weights": NEAR["weights"], "radius": [0.6], "outlier_label": ["most_frequent"]},
    ),
    (neighbors.RadiusNeighborsClassifier, MULTICLASS, {"radius": [3.0], "p": [2, 1]}),
    (neighbors.RadiusNeighborsClassifier, ["two numbers"], {"outlier_label": [99]}),
    (neighbors.RadiusNeighborsRegressor, AMOUNTS, {**NEAR, "radius": [0.5]}),
    (neighbors.LocalOutlierFactor, NOTHING, {"novelty": [True], "p": [2, 1], **SEARCH}),
    (
        neighbors.NearestCentroid,
        CLASSES,
        {
            "metric": ["euclidean", "manhattan"],
            "shrink_threshold": [None, 0.3],
            "priors": ["uniform", "empirical"],
        },
    ),
    (
        neighbors.KernelDensity,
        NOTHING,
        {
            "kernel": ["gaussian", "exponential", "tophat", "epanechnikov", "linear", "cosine"],
            "bandwidth": [1.0, "scott"],
            "metric": ["euclidean", "manhattan"],
        },
    ),
    (semi_supervised.LabelPropagation, CLASSES, {"kernel": ["rbf", "knn"], "gamma": [1, 20]}),
    (semi_supervised.LabelSpreading, MULTICLASS, {"kernel": ["rbf", "knn"]}),
    (semi_supervised.SelfTrainingClassifier, ["three numbers"], {"estimator": [SCALED, BAYES]}),
    (naive_bayes.GaussianNB, CLASSES, {}),
    (naive_bayes.MultinomialNB, CLASSES, {"fit_prior": [True, False]}),
    (naive_bayes.ComplementNB, MULTICLASS, {"norm": [False, True]}),
    (naive_bayes.BernoulliNB, MULTICLASS, {"binarize": [1.0, 0.7]}),
    (naive_bayes.CategoricalNB, MULTICLASS, {"min_categories": [6]}),
    (
        discriminant_analysis.LinearDiscriminantAnalysis,
        CLASSES,
        {"solver": ["svd", "eigen", "lsqr"]},
    ),
    (discriminant_analysis.QuadraticDiscriminantAnalysis, CLASSES, {"reg_param": [0.0, 0.1]}),
    (neural_network.MLPClassifier, [*CLASSES, "flags"], MLP),
    (neural_network.MLPRegressor, AMOUNTS, MLP),
    (
        gaussian_process.GaussianProcessRegressor,
        AMOUNTS,
        {**PROCESS, "alpha": [0.1], "normalize_y": [False, True]},
    ),
    (gaussian_process.GaussianProcessClassifier, CLASSES, PROCESS),
    (mixture.GaussianMixture, NOTHING, MIXTURE),
    (mixture.BayesianGaussianMixture, NOTHING, MIXTURE),
    (covariance.EllipticEnvelope, NOTHING, {}),
    (cluster.KMeans, NOTHING, {"n_clusters": [5, 1]}),
    (cluster.MiniBatchKMeans, NOTHING, {}),
    (cluster.BisectingKMeans, NOTHING, {}),
    (cluster.Birch, NOTHING, {"n_clusters": [3, None]}),
    (cluster.MeanShift, NOTHING, {"bandwidth": [0.7], "bin_seeding": [True]}),
    (cluster.AffinityPropagation, NOTHING, {"max_iter": [200, 1]}),
    (dummy.DummyClassifier, [*CLASSES, "gradings"], {"strategy": ["prior", "most_frequent"]}),
    (dummy.DummyRegressor, AMOUNTS, {"strategy": ["mean", "median"]}),
    (linear_model.RANSACRegressor, AMOUNTS, {"max_trials": [5]}),
    (
        ensemble.IsolationForest,
        NOTHING,
        {
            "n_estimators": [6],
            "max_features": [1.0, 2],
            "max_samples": ["auto", 1, 20],
            "contamination": ["auto", 0.2],
        },
    ),
    (
        ensemble.AdaBoostClassifier,
        CLASSES,
        {"n_estimators": [5], "estimator": [None, TREE, LOGISTIC]},
    ),
    (ensemble.AdaBoostRegressor, AMOUNT, {"n_estimators": [6], "estimator": [None, RIDGE]}),
    (
        ensemble.BaggingClassifier,
        CLASSES,
        {**BAGGING, "estimator": [None, SCALED, MARGIN, neighbors.KNeighborsClassifier()]},
    ),
    (ensemble.BaggingRegressor, AMOUNTS, {**BAGGING, "estimator": [None, RIDGE]}),
    (
        ensemble.VotingClassifier,
        CLASSES,
        {"estimators": [CLASSIFIERS], "voting": ["hard", "soft"], "weights": [None, [2, 9, 1, 1]]},
    ),
    (ensemble.VotingRegressor, AMOUNT, {"estimators": [REGRESSORS], "weights": [None, [1, 2, 3]]}),
    (
        ensemble.StackingClassifier,
        CLASSES,
        {
            "estimators": [CLASSIFIERS],
            "cv": [2],
            "stack_method": ["auto", "predict"],
            "passthrough": [False, True],
            "final_estimator": [None, TREE],
        },
    ),
    (
        ensemble.StackingClassifier,
        FLAGS,
        {"estimators": [[("tree", TREE), ("margin", MARGIN)]], "final_estimator": [TREE]},
    ),
    (
        ensemble.StackingRegressor,
        AMOUNT,
        {"estimators": [REGRESSORS], "passthrough": [False, True], "cv": [2]},
    ),
    (
        calibration.CalibratedClassifierCV,
        CLASSES,
        {
            "estimator": [SCALED, BAYES, MARGIN, TREE],
            "method": ["sigmoid", "isotonic"],
            "ensemble": [True, False],
            "cv": [2],
        },
    ),
    (
        model_selection.FixedThresholdClassifier,
        ["two words"],
        {
            "estimator": [SCALED, MARGIN],
            "threshold": ["auto", 0.3],
            "pos_label": [None, "no", "yes"],
        },
    ),
    (
        model_selection.TunedThresholdClassifierCV,
        list(BINARY[0]),
        {"estimator": [SCALED, MARGIN], "cv": [2], "thresholds": [7]},
    ),
    (
        model_selection.GridSearchCV,
        MULTICLASS,
        {"estimator": [LOGISTIC], "param_grid": [{"C": [0.1, 9]}], "cv": [2]},
    ),
    (multiclass.OneVsRestClassifier, [*CLASSES, "flags"], {"estimator": [SCALED, TREE, RIDGE]}),
    (multiclass.OneVsOneClassifier, CLASSES, {"estimator": [SCALED, TREE, MARGIN]}),
    (multiclass.OutputCodeClassifier, CLASSES, {"estimator": [SCALED, BAYES]}),
    (multioutput.MultiOutputClassifier, ["flags", "gradings"], {"estimator": [SCALED, TREE]}),
    (multioutput.MultiOutputRegressor, ["amounts"], {"estimator": [RIDGE]}),
    (multioutput.RegressorChain, ["amounts"], {**CHAIN, "estimator": [RIDGE, REGRESSION_TREE]}),
    (
        multioutput.ClassifierChain,
        FLAGS,
        {
            **CHAIN,
            "estimator": [SCALED],
            "chain_method": ["predict", "predict_proba", "predict_log_proba", "decision_function"],
        },
    ),
    (
        compose.TransformedTargetRegressor,
        AMOUNTS,
        {"regressor": [RIDGE], "transformer": TARGET_TRANSFORMERS},
    ),
    # Fitting a temperature uses numeric labels as indices, and reads stray memory unless 0 to k.
    (
        calibration.CalibratedClassifierCV,
        ["bool", "two words", "four words"],
        {"estimator": [SCALED, MARGIN, TREE], "ensemble": [True, False], **TEMPERATURE},
    ),
    # With two classes it takes the log of 1 - p, which magnifies the last bit of a p close to 1.
    (calibration.CalibratedClassifierCV, ["four words"], {"estimator": [BAYES], **TEMPERATURE}),
]


def _overlap(a, b):
    return np.minimum(a, b).sum()


# Each entry: an estimator, its target, and words of the refusal.
REFUSED = [
    (dummy.DummyClassifier(strategy="stratified"), "bool", "at random"),
    (dummy.DummyClassifier(strategy="uniform"), "bool", "at random"),
    (svm.SVC(kernel=lambda X, Y: X @ Y.T), "bool", "written in Python"),
    (kernel_ridge.KernelRidge(kernel=_overlap), "amount", "written in Python"),
    (neighbors.KNeighborsRegressor(metric=_overlap), "amount", "written in Python"),
    (neighbors.KNeighborsRegressor(weights=np.negative), "amount", "Python function"),
    (neighbors.KNeighborsRegressor(metric="braycurtis"), "amount", "triangle inequality"),
    (neighbors.KernelDensity(rtol=0.01), "nothing", "approximation"),
    (
        gaussian_process.GaussianProcessRegressor(kernels.Matern(nu=1.2), optimizer=None),
        "amount",
        "Bessel",
    ),
]
