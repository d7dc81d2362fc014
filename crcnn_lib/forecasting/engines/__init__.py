"""The models behind a Forecaster. They see only tensors.

``interface.py`` says what an engine must do, and ``kinds.py`` lists the models by name.
"""
