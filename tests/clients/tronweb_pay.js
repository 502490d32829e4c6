// Usage: node tronweb_pay.js URL KEY RECIPIENT TOKEN
// Reads the sender's balances with an unmodified TronWeb, sends 5 TRX and 7 of the token, and prints what it saw.
import { setTimeout as sleep } from "node:timers/promises";
import { TronWeb } from "tronweb";

const [fullHost, privateKey, recipient, tokenAddress] = process.argv.slice(2);
const tron = new TronWeb({ fullHost, privateKey });
const sender = tron.defaultAddress.base58;
const token = await tron.contract().at(tokenAddress);

const trx_balance = await tron.trx.getBalance(sender);
const token_balance = Number(await token.balanceOf(sender).call());
const payment = await tron.trx.sendTransaction(recipient, 5_000_000);
const txids = [payment.txid, await token.transfer(recipient, 7_000_000).send()];

const receipts = [];
for (const txid of txids) {
  let receipt;
  while (!(receipt = await tron.trx.getTransactionInfo(txid)).id) await sleep(50);
  receipts.push(receipt);
}
console.log(JSON.stringify({ trx_balance, token_balance, receipts }));
