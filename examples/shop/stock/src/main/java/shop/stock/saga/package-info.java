/** What makes a Spring service a participant. It knows nothing of stock, so copy it as it is. */
package shop.stock.saga;
