"""The same data as FHIR R4."""
