// Usage: node tronweb_sign.js URL KEY < EXPORT
// Adds a signature to each exported transaction with an unmodified TronWeb's multiSign, and prints the list.
import { json } from "node:stream/consumers";
import { TronWeb } from "tronweb";

const [fullHost, privateKey] = process.argv.slice(2);
const tron = new TronWeb({ fullHost });
const signed = [];
for (const transaction of (await json(process.stdin)).transactions)
  signed.push(await tron.trx.multiSign(transaction, privateKey, 2));
console.log(JSON.stringify(signed));
