"""The built-in edit kinds. The registry imports every module here, so heavy imports are lazy."""
