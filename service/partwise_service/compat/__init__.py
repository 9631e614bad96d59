"""Other projects' protocols, so that their clients work unchanged. See docs/integrations.md.

These routes follow their owners' documents, and so are left out of our OpenAPI document.
"""

from fastapi import APIRouter

from partwise_service.compat import label_studio, roboflow

router = APIRouter(include_in_schema=False)
router.include_router(roboflow.router)
router.include_router(label_studio.router)
