REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["arena.api.common.access.BearerAuthentication"],
    # A view that forgets to say who may use it is closed.
    "DEFAULT_PERMISSION_CLASSES": ["arena.api.common.access.IsOperator"],
    "DEFAULT_PAGINATION_CLASS": "arena.api.common.pagination.Pagination",
    "DEFAULT_PARSER_CLASSES": ["arena.api.common.parsing.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "arena.api.common.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "arena.api.common.errors.handle_exception",
    "NUM_PROXIES": 0,
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Ringside",
    "DESCRIPTION": "Submit chat models, run battles, and read the ratings.",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "POSTPROCESSING_HOOKS": [
        "drf_spectacular.hooks.postprocess_schema_enums",
        "arena.api.common.openapi.add_refusals",
    ],
}
