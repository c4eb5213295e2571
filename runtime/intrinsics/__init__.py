"""The imports that fixir itself provides. `mocks` serves only the OpenArmature suite."""
