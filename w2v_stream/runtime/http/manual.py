"""`/docs`: Swagger UI, with every file served from here."""

from importlib.metadata import distribution, version

from litestar import Router
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import SwaggerRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme
from litestar.static_files import create_static_files_router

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
