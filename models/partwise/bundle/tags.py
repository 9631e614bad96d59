"""The tag that a bundle stores for each member of a family of types, and where its class is.

A tag never changes; a class may be renamed or moved. Only subclasses of an abstract class need one.
A class is imported when a bundle names it, since some kinds need Numba.
"""

TAGS = {
    # Recognisers
    "parts_recogniser": "recognisers.parts.recogniser:PartsRecogniser",
    "hough_forest": "recognisers.hough_forest.recogniser:HoughForest",
    "sliding_window": "recognisers.sliding_window.recogniser:SlidingWindow",
    "categoriser": "recognisers.categoriser.recogniser:Categoriser",
    # Bases
    "backbone": "bases.backbone:Backbone",
    "transformer": "bases.transformer:Transformer",
    "colour": "bases.colour:Colour",
    "gradients": "bases.gradients:Gradients",
    "haar": "bases.haar:Haar",
    "filter_bank": "bases.bank:FilterBank",
    "invariants": "bases.invariants:Invariants",
    "polar_fourier": "bases.polar_fourier:PolarFourier",
    "sinusoids": "bases.sinusoids:Sinusoids",
    "combined": "bases.combined:Combined",
    "radial_functions": "bases.radial:RadialFunctions",
    # Scorers
    "radial_scorer": "classifiers.scorers:RadialScorer",
    "neighbour_scorer": "classifiers.scorers:NeighbourScorer",
    "gaussian_scorer": "classifiers.scorers:GaussianScorer",
    "forest_scorer": "classifiers.scorers:ForestScorer",
    "intersection_scorer": "classifiers.scorers:IntersectionScorer",
    "table_scorer": "classifiers.scorers:TableScorer",
    "exemplar_scorer": "classifiers.metric_scorers:ExemplarScorer",
    "projected_scorer": "classifiers.metric_scorers:ProjectedScorer",
    # A categoriser's descriptors
    "layout": "recognisers.categoriser.descriptors:PooledDescriptor",
    "patches": "recognisers.categoriser.descriptors:PatchDescriptor",
    "subcategories": "recognisers.categoriser.descriptors:SubcategoryDescriptor",
}
