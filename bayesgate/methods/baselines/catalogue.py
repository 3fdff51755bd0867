"""The comparison methods by name. Each is imported only when a model uses it."""

BASELINES = {
    "feature-extraction": "bayesgate.methods.baselines.feature_extraction:FeatureExtraction",
    "fine-tuning": "bayesgate.methods.baselines.fine_tuning:FineTuning",
    "joint": "bayesgate.methods.baselines.joint:Joint",
    "icarl": "bayesgate.methods.baselines.icarl:ICaRL",
    "eeil": "bayesgate.methods.baselines.eeil:EndToEnd",
    "bic": "bayesgate.methods.baselines.bic:BiC",
    "packnet": "bayesgate.methods.baselines.packnet:PackNet",
    "piggyback": "bayesgate.methods.baselines.piggyback:Piggyback",
    "packnet-gated": "bayesgate.methods.baselines.gated:GatedPackNet",
    "piggyback-gated": "bayesgate.methods.baselines.gated:GatedPiggyback",
    "esgr": "bayesgate.methods.baselines.esgr:ESGR",
    "dgr": "bayesgate.methods.baselines.dgr:DGR",
}
