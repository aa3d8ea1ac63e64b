"""Tree-augmented naive Bayes in pgmpy and in pyAgrum."""

import warnings


class PgmpyTree:
    def fit(self, X, y):
        with warnings.catch_warnings(action="ignore"):
            from pgmpy.estimators import TreeSearch
            from pgmpy.models import DiscreteBayesianNetwork

            data = X.assign(label=y).astype("category")
            search = TreeSearch(data, root_node=X.columns[0])
            graph = search.estimate("tan", class_node="label", show_progress=False)
            self.edges = {frozenset(edge) for edge in graph.edges if "label" not in edge}
            self.network = DiscreteBayesianNetwork(graph.edges).fit(data)
        return self

    def predict_proba(self, X):
        return self.network.predict_probability(X).to_numpy()


class AgrumTree:
    def fit(self, X, y):
        from pyagrum.skbn import createBNClassifier

        self.classifier = createBNClassifier(learningMethod="TAN", prior="Smoothing", priorWeight=1)
        self.classifier.fit(X, y)
        return self

    def predict_proba(self, X):
        return self.classifier.predict_proba(X)
