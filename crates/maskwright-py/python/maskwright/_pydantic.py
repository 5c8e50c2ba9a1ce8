"""Derives a Pydantic type's schema, with the rules that Pydantic checks but leaves out of it."""

from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

Schema = dict[str, Any]


def schema_of(source: type[BaseModel] | TypeAdapter[Any]) -> Schema:
    """The schema of a model or an adapter. A model that writes its own is left to do so."""
    if isinstance(source, TypeAdapter):
        return source.json_schema(schema_generator=_Parsable)
    if source.model_json_schema.__module__ != BaseModel.__module__:
        return source.model_json_schema()
    return source.model_json_schema(schema_generator=_Parsable)


class _Parsable(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> Schema:
        """Only a number, since no bound holds for the string that Pydantic also takes."""
        number: Schema = super().decimal_schema(schema)["anyOf"][0]
        digits, places = schema.get("max_digits"), schema.get("decimal_places")

        def having(places: int) -> Schema:
            step: Schema = {"multipleOf": float(f"1e-{places}")}
            if digits is None:
                return step
            end = 10 ** max(digits - places, 0)
            return step | {"exclusiveMinimum": -end, "exclusiveMaximum": end}

        if places is not None:
            number["allOf"] = [having(places if digits is None else min(places, digits))]
        elif digits is not None:
            number["anyOf"] = [having(places) for places in range(digits + 1)]
        return number

    def uuid_schema(self, schema: Any) -> Schema:
        if (version := schema.get("version")) is None:
            return super().uuid_schema(schema)
        # In `allOf`, because Pydantic goes on to rename the format after the version.
        exact = {"format": "uuid", "pattern": f"^.{{14}}{version}.{{4}}[89abAB]"}
        return super().uuid_schema(schema) | {"allOf": [exact]}

    def url_schema(self, schema: Any) -> Schema:
        if not (schemes := schema.get("allowed_schemes")):
            return super().url_schema(schema)
        names = "|".join(schemes).replace("+", "[+]").replace(".", "[.]")
        return super().url_schema(schema) | {"pattern": f"^({names})://"}

    def dict_schema(self, schema: Any) -> Schema:
        if schema.get("keys_schema", {}).get("type") != "int":
            return super().dict_schema(schema)
        return super().dict_schema(schema) | {"propertyNames": {"pattern": "^(0|-?[1-9][0-9]*)$"}}
