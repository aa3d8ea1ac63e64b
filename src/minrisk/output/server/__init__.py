"""Serve a model file over HTTP, to programs and to people.

`serving` listens, and `app` has the routes. `guard` and `request_reading` check each request, and
`current_model` follows the model file. `answers` and `openapi` serve programs. `case_form`,
`case_answer` and the `page` files make the case page.
"""
