"""The buttons of a run that waits for signatures: its transactions go out as a file, and come back signed."""

import asyncio

from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import Response

from tronplan.errors import InputError
from tronplan.operations.signatures import export_transactions, import_signatures
from tronplan.tron import portable
from tronplan.tron.text import quoted
from tronplan.web.asking import Asking
from tronplan.web.gate import redirect

MAX_FILES = 20


class Signing(Asking):
    async def export(self, request: Request) -> Response:
        plan_id, as_hex = request.path_params["id"], request.query_params.get("as") == "hex"
        transactions = await self._ask(export_transactions, plan_id=plan_id)
        headers = {"content-disposition": f'attachment; filename="{plan_id}.{"txt" if as_hex else "json"}"'}
        text = await asyncio.to_thread(portable.write, transactions, as_hex=as_hex)
        return Response(text, headers=headers, media_type="text/plain" if as_hex else "application/json")

    async def bring(self, request: Request) -> Response:
        plan_id, transactions = request.path_params["id"], []
        async with request.form() as form:
            for file in form.getlist("files"):
                if isinstance(file, UploadFile) and file.filename:
                    name, content = quoted(file.filename), await file.read()
                    transactions += await asyncio.to_thread(portable.read_file, name, content)
        if not transactions:
            raise InputError("No file was chosen.", remedy="Go back, and choose the signed file.")
        await self._ask(import_signatures, plan_id=plan_id, transactions=transactions)
        return redirect(f"/plans/{plan_id}")
