"""The native form: YAML or JSON, read and written."""
