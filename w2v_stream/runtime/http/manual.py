"""`/docs`: Swagger UI, with every file served from here."""

from importlib.metadata import distribution, version

import msgspec
from litestar import Litestar, Router
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import SwaggerRenderPlugin
from litestar.openapi.spec import Components, OpenAPIMediaType, OpenAPIResponse, Reference, SecurityScheme
from litestar.static_files import create_static_files_router

from w2v_stream.runtime.http.messages import Refusal

_ASSETS = "/docs-assets"


def assets() -> Router:
    return create_static_files_router(_ASSETS, [str(distribution("swagger-ui-py").locate_file("swagger_ui/static"))])


def openapi_config() -> OpenAPIConfig:
    page = SwaggerRenderPlugin(
        path="/",
        js_url=f"{_ASSETS}/swagger-ui-bundle.js",
        standalone_preset_js_url=f"{_ASSETS}/swagger-ui-standalone-preset.js",
        css_url=f"{_ASSETS}/swagger-ui.css",
        favicon=f"<link rel='icon' href='{_ASSETS}/favicon-32x32.png'>",
    )
    return OpenAPIConfig(
        "w2v-stream",
        version("w2v-stream"),
        path="/docs",
        render_plugins=[page],
        components=Components(security_schemes={"key": SecurityScheme("http", scheme="bearer")}),
        security=[{"key": []}, {}],
    )


def describe_refusals(app: Litestar) -> None:
    """The framework describes its own refusals, which this API never gives."""
    schema, body = app.openapi_schema, OpenAPIMediaType(Reference("#/components/schemas/Refusal"))
    refusal = OpenAPIResponse("A refusal, with its cause", content={"application/json": body})
    schema.components.schemas.update(msgspec.json.schema_components([Refusal])[1])
    for path in (schema.paths or {}).values():
        if (operation := path.get or path.post) and operation.responses:
            operation.responses = {"200": operation.responses["200"], "4XX": refusal, "503": refusal}
