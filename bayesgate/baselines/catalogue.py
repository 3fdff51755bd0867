"""The comparison methods by name. Each is imported only when a model uses it."""

BASELINES = {
    "feature-extraction": "bayesgate.baselines.feature_extraction:FeatureExtraction",
    "fine-tuning": "bayesgate.baselines.fine_tuning:FineTuning",
    "joint": "bayesgate.baselines.joint:Joint",
    "icarl": "bayesgate.baselines.icarl:ICaRL",
    "eeil": "bayesgate.baselines.eeil:EndToEnd",
    "bic": "bayesgate.baselines.bic:BiC",
    "packnet": "bayesgate.baselines.packnet:PackNet",
    "piggyback": "bayesgate.baselines.piggyback:Piggyback",
    "packnet-gated": "bayesgate.baselines.gated:GatedPackNet",
    "piggyback-gated": "bayesgate.baselines.gated:GatedPiggyback",
    "esgr": "bayesgate.baselines.esgr:ESGR",
    "dgr": "bayesgate.baselines.dgr:DGR",
}
